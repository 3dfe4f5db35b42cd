"""What sets workflows going from outside their own stream."""
