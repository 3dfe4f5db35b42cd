# Reads a supplier's file. One that cannot be read is moved aside, somebody is told, and the run fails with a
# message that says what happened.
#
#   mulligan run examples/failed-folder.yaml --var folder=/srv/feed --var smtp=smtp://127.0.0.1:1025
name: failed-folder
vars:
  folder: .
  smtp: smtp://127.0.0.1:1025
nodes:
  - id: read
    nodeSlug: read-csv
    config:
      path: ${{ vars.folder }}/inbox/articles.csv
    onError: route
  - id: summary
    nodeSlug: set
    config:
      value:
        articles: ${{ input.count }}

  # The error route. Its steps have no undo, so they stay when the run is rolled back.
  - id: shelve
    nodeSlug: move-file
    config:
      from: ${{ vars.folder }}/inbox/articles.csv
      to: ${{ vars.folder }}/failed/
    # If the file is not there at all, the mail must still go out.
    onError: {directive: resume, output: null}
  - id: tell
    nodeSlug: send-email
    config:
      smtp: ${{ vars.smtp }}
      from: mulligan@shop.example
      to: operations@shop.example
      subject: The article feed is unreadable
      text: "Run ${{ run.id }}: ${{ error.message }}"
  - id: stop
    nodeSlug: stop-and-error
    config:
      code: BAD_FEED
      message: "Feed unreadable: ${{ error.message }}"
edges:
  - {from: read, to: summary}
  - {from: read, port: error, to: shelve}
  - {from: shelve, to: tell}
  - {from: tell, to: stop}
