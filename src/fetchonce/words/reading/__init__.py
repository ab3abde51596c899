"""From a body to its words and links, in processes of their own."""
