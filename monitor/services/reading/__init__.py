"""What people are shown. All of it passes through `view`, which knows who is blind."""
