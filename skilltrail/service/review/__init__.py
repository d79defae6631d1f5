"""What a reviewer needs in order to decide."""
