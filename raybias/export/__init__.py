"""Takes a trained model out of a sweep, as a folder for transformers or as a GGUF file."""
