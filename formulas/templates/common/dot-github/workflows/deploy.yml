# Plans each pull request. On main: ships to staging, then the same release to production. DEPLOYING.md has the setup.
name: Deploy

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency: deploy-${{ github.ref }}

env:
  MOTHER_URL: ${{ vars.MOTHER_URL }}
  TENANT: ${{ vars.MOTHER_TENANT }}

defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: ./.github/actions/mother
      - name: Render each category's pillar
        run: |
          for category in vagrant staging production; do
            mother pillar render . --category "$category"
          done

  plan:
    # Even a test run lets a state's Jinja run as root, so a fork gets none.
    if: github.event.pull_request.head.repo.full_name == github.repository
    needs: check
    runs-on: ubuntu-latest
    environment: plan
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v7
      - uses: ./.github/actions/mother
      - run: mother login --oidc --tenant "$TENANT"
      - name: Plan
        run: mother plan . --env staging --markdown | tee -a "$GITHUB_STEP_SUMMARY"

  staging:
    if: github.event_name == 'push'
    needs: check
    runs-on: ubuntu-latest
    environment: staging
    permissions:
      contents: read
      id-token: write
    outputs:
      release: ${{ steps.ship.outputs.release }}
    steps:
      - uses: actions/checkout@v7
      - uses: ./.github/actions/mother
      - run: mother login --oidc --tenant "$TENANT"
      - name: Ship to staging
        id: ship
        run: |
          release=$(mother ship . --env staging --yes --message "$GITHUB_SHA" --json | node -p 'JSON.parse(fs.readFileSync(0)).release')
          echo "release=$release" >> "$GITHUB_OUTPUT"

  production:
    needs: staging
    runs-on: ubuntu-latest
    environment: production
    permissions:
      contents: read
      id-token: write
    env:
      RELEASE: ${{ needs.staging.outputs.release }}
    steps:
      - uses: actions/checkout@v7
      - uses: ./.github/actions/mother
      - run: mother login --oidc --tenant "$TENANT"
      - name: Ship to production
        run: mother ship --release "$RELEASE" --env production --yes
