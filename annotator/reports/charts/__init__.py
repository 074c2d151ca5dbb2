"""Plotly figures as plain dicts. static/js/charts.js draws them."""
