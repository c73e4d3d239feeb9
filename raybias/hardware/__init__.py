"""What a machine has, and which of its devices to use."""
