"""The version of the software. File formats carry their own."""

VERSION = "0.2.0"
