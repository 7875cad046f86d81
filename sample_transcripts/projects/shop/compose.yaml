services:
  db:
    image: postgres:17
    env_file: .env
    ports:
      - "5432:5432"
