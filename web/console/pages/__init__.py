"""One module for each page of the console, or for a family of pages."""
