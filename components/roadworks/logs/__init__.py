"""123D logs in and out."""
