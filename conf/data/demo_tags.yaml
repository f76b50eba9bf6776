name: demo_tags
kind: tags
shortest_seconds: 0
