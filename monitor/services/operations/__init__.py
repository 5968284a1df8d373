"""What the operator does for the installation as a whole."""
