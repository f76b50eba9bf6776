name: solo
pattern: "{performer}/{instrument}/*"
