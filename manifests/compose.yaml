# From the repository's root, with threadsmith.yml and .env there:
#   docker compose --env-file .env -f manifests/compose.yaml up --build
name: threadsmith

x-server: &server
  build:
    context: ..
    dockerfile: manifests/Dockerfile
  env_file: ../.env
  environment: &environment
    THREADSMITH_DATABASE_URL: postgresql://threadsmith:${POSTGRES_PASSWORD}@postgres/threadsmith
  configs:
    - source: threadsmith
      target: /etc/threadsmith/threadsmith.yml
  tmpfs: [/tmp]
  read_only: true
  cap_drop: [ALL]
  security_opt:
    - no-new-privileges=true
    # bubblewrap makes a user namespace, mounts in it, and needs an unmasked /proc to mount its own.
    - seccomp=unconfined
    - apparmor=unconfined
    - systempaths=unconfined
  healthcheck:
    test: [CMD, python3, -c, "import http.client as h; c = h.HTTPConnection('127.0.0.1', 3000); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
    start_period: 1m
  stop_grace_period: 45s
  restart: unless-stopped
  depends_on:
    postgres: {condition: service_healthy}

services:
  threadsmith:
    <<: *server
    command: [serve, --only, chat, --host, 0.0.0.0, --config, /etc/threadsmith/threadsmith.yml]
    volumes: [cache:/var/lib/threadsmith]
    ports: ["127.0.0.1:3000:3000"]
    mem_limit: 4g

  runs:
    <<: *server
    command: [serve, --only, runs, --host, 0.0.0.0, --config, /etc/threadsmith/threadsmith.yml]
    environment:
      <<: *environment
      # Repository code runs here, so these values of .env are kept out.
      SLACK_BOT_TOKEN: ""
      SLACK_APP_TOKEN: ""
      SLACK_SIGNING_SECRET: ""
      TEAMS_APP_ID: ""
      TEAMS_APP_PASSWORD: ""
      TEAMS_TENANT_ID: ""
      THREADSMITH_CONSOLE_TOKEN: ""
    volumes: [runs-cache:/var/lib/threadsmith]
    mem_limit: 8g

  postgres:
    image: docker.io/library/postgres:17
    environment:
      POSTGRES_USER: threadsmith
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put one in .env, such as the output of openssl rand -hex 24}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP: while it sets itself up, a temporary server already answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=threadsmith]
      interval: 5s
      retries: 12
    restart: unless-stopped

configs:
  threadsmith:
    file: ../threadsmith.yml

volumes:
  cache:
  runs-cache:
  database:
