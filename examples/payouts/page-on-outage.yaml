# Pages whoever is on call once for each outage, however many steps wait.
name: page-on-outage
triggers:
  - {id: down, type: outage-began}
nodes:
  - id: page
    nodeSlug: http-request
    config:
      method: POST
      url: ${{ secrets.PAGER_URL }}
      body: {text: "${{ input.farSide }} is down. Its work waits, and goes on when it is back."}
