"""What `demo --serve` shows: a small company's workflows, the services that they call, and their last day."""
