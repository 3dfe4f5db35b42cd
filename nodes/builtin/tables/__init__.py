"""What the nodes that read a file as rows have in common."""
