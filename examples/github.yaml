# yaml-language-server: $schema=../src/fetchonce/pipeline/schema.json
#
# The releases of every active repository of a GitHub organisation:
#   GITHUB_TOKEN=... fetchonce run github.yaml
dataPath: github
callRatePerMin: 60
headers:
  Accept: application/vnd.github+json
  Authorization: Bearer ${GITHUB_TOKEN}
items:
  - uri: https://api.github.com/orgs/pallets/repos?per_page=100
    output: repos_{page}.json
    pageStart: 1
    next: link
    extractCollection:
      - name: repo
        path: $[?(@.archived == false)]

  - uri: https://api.github.com/repos/{repo.owner.login}/{repo.name}/releases?per_page=100
    output: releases/{repo.owner.login}/{repo.name}_{page}.json
    pageStart: 1
    next: link
