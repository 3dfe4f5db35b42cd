"""`${{ … }}`: Jinja's expression syntax, evaluated over JSON data alone and within fixed bounds."""
