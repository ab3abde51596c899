"""What the integrations of requests, httpx and aiohttp share. It imports none of them."""
