name: concerto
pattern: "{performer}/{piece}/{movement}.*"
album_from_tags: true
