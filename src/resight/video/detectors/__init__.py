"""The networks that find people, behind one interface."""
