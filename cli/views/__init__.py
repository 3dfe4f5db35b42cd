"""What several commands print alike. JSON goes in, and text comes out."""
