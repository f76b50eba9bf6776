defaults:
  - mtat
  - _self_

name: demo_tags
shortest_seconds: 0
