"""Plain torch modules, and the published weights."""
