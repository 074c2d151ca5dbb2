"""The API routes for labelling and for studies."""
