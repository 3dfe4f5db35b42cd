"""The file nodes, and the undo and confirm actions that `transactional: true` gives them."""
