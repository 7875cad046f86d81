packages:
  - server
  - web
