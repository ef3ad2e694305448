"""Running notebooks, the page, and the one look of pages and plots."""
