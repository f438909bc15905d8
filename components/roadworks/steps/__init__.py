"""The containerised components, one thin module each."""
