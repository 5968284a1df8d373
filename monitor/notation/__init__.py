"""How values, fields, conditions and numbers are written. Protocols, designs and wording all build on it."""
