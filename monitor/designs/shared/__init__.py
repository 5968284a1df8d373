"""What designs are built from. `hypothesis` has the interface; the other files are parts that several designs use."""
