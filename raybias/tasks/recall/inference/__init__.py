"""Generates a trained model's replies, and reads the answers out of them."""
