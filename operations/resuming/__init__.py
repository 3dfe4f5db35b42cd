"""What a resume, of a run or of its records, needs worked out before it is sent."""
