"""What people can ask of Mulligan, each operation declared once for every front end."""
