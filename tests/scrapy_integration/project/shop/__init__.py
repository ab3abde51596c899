"""A Scrapy project of ordinary spiders, for the differential suite."""
