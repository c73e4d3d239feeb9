"""What the user sees: the terminal, the plot and MLflow."""
