import json

import yaml

CI = ".github/workflows/ci.yml"
PYTHON = {"pyproject.toml": '[build-system]\nrequires = ["hatchling"]\n', "tests/test_a.py": "def test_a(): pass\n"}
SCRIPTS = {"test": "jest", "lint": "eslint .", "build": "tsc", "format": "prettier -w .", "e2e": "playwright test"}
NODE = {"package.json": json.dumps({"scripts": SCRIPTS, "devDependencies": {"jest": "*"}})}

ACTIONS = """
on: {pull_request: }
env: {MODE: test, TOKEN: "${{ secrets.TOKEN }}"}
jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - run: pip install ruff mypy
      - run: |
          ruff check .  # no fixes
          ruff format --check . && mypy \\
            shop
  test:
    runs-on: ${{ matrix.os }}
    strategy:
      matrix:
        os: [windows-latest, ubuntu-latest]
        python: [3.9, 3.10, 3.11, pypy3.11]
    services:
      db: {image: "postgres:16-alpine", env: {POSTGRES_USER: shop}, ports: ["5433:5432"]}
    steps:
      - uses: actions/setup-python@v6
        with: {python-version: "${{ matrix.python }}"}
      - run: sudo apt-get install libpq-dev
      - run: pip install .[test]
      - run: pytest -m windows
        if: runner.os == 'Windows'
      - run: pytest ${{ matrix.python == '3.10' && '--cov' || '' }}
        env: {DATABASE_URL: "postgres://shop@db:5433/shop"}
      - run: twine upload dist/*
"""
GITLAB = """
include: [{local: /ci/shared.yml}]
variables: {POSTGRES_DB: shop, DB_HOST: postgres}
test:
  extends: .python
  services: [postgres:16, redis]
  parallel: {matrix: [{PYTHON: ["3.12"]}]}
  script: [cd api, pytest, 'pytest live --key $API_KEY']
nightly: {extends: .python, script: [pylint shop], rules: [{if: '$CI_PIPELINE_SOURCE == "schedule"'}]}
ship: {stage: deploy, script: [flake8]}
"""
GITLAB_SHARED = """
.install: {script: [pip install -r requirements.txt]}
.base: &base {image: "python:$PYTHON-slim"}
.python:
  <<: *base
  before_script: [!reference [.install, script]]
"""
AZURE = """
stages:
  - stage: Check
    jobs:
      - job: Windows
        pool: {vmImage: windows-latest}
        steps: [{script: npm run lint}]
      - job: Linux
        strategy: {matrix: {current: {node: 22.x}}}
        steps:
          - {task: NodeTool@0, inputs: {versionSpec: $(node)}}
          - {template: ci/steps.yml, parameters: {flags: --legacy-peer-deps}}
  - stage: Ship
    jobs: [{deployment: Site, steps: [{script: npm run lint}]}]
"""
AZURE_STEPS = "steps:\n  - script: npm ci ${{ parameters.flags }}\n  - bash: npm test\n"
DEVCONTAINER = """{
  // for https://example.com
  "image": "devcontainers/python:1-3.12-bookworm",
  "postCreateCommand": "pip install -r dev.txt && ./open-editor.sh",
}"""


def workflow(*steps, on="pull_request", **job):
    """The files of a repository with one job. A step given as text is a script."""
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    return {CI: yaml.safe_dump({"on": on, "jobs": {"test": {"runs-on": "ubuntu-latest", "steps": steps} | job}})}
