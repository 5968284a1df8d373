"""The form that makes a protocol: its fields, and the way from its text to a protocol and back."""
