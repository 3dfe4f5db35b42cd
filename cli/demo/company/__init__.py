"""What `demo --serve` shows: a small company's workflows and their last day."""
