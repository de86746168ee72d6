"""The site's Sphinx extensions. _config.yml lists them."""
