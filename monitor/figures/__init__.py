"""Results for people: the words, and the Plotly figures."""
