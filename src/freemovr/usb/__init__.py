"""What the drivers of boards on USB serial ports share: opening one, and reading its clock."""
