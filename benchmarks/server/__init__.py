"""The dashboard's pages, and the server under load."""
