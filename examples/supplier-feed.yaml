# Loads a supplier's CSV files from SFTP into Postgres. A bad row is parked, and the others load. A file that is
# unreadable or empty goes to failed/, somebody gets a mail, and the run stops with a message.
#
#   CREATE TABLE articles (sku text PRIMARY KEY, name text NOT NULL, price numeric NOT NULL CHECK (price >= 0));
#
#   export MULLIGAN_SECRET_SFTP_PASSWORD=… MULLIGAN_SECRET_DATABASE=postgresql://…
#   mulligan run examples/supplier-feed.yaml --var server=sftp://feed@sftp.example --var hostKey="ssh-ed25519 …"
name: supplier-feed
vars:
  server: sftp://feed@sftp.example
  hostKey: ssh-ed25519 AAAA
  smtp: smtp://127.0.0.1:25
triggers:
  - {id: nightly, type: schedule, cron: "0 2 * * *", timezone: Europe/Berlin, catchUp: latest}
nodes:
  - id: list
    nodeSlug: list-files
    config:
      path: ${{ vars.server }}/inbox
      pattern: "*.csv"
      sftp: &login {password: "${{ secrets.SFTP_PASSWORD }}", hostKey: "${{ vars.hostKey }}"}
  - id: files
    nodeSlug: for-each
    label: ${{ item.name }}
    config: {items: "${{ input.files }}"}
  - id: read
    nodeSlug: read-csv
    config: {path: "${{ item.path }}", sftp: *login}
    onError: route
  - id: has-rows
    nodeSlug: check
    config: {condition: "${{ input.count > 0 }}"}
  - id: empty
    nodeSlug: throw
    config: {code: NO_ROWS, message: it has a header but no rows}
    onError: route

  - id: rows
    nodeSlug: for-each
    label: ${{ item.sku }}
    config: {items: "${{ input.rows }}", concurrency: 4}
  - id: load
    nodeSlug: sql
    config:
      database: ${{ secrets.DATABASE }}
      query: >-
        INSERT INTO articles (sku, name, price) VALUES ($1, $2, $3)
        ON CONFLICT (sku) DO UPDATE SET name = excluded.name, price = excluded.price
      params: ["${{ item.sku }}", "${{ item.name }}", "${{ item.price | parse_number(',') }}"]
    repeatable: true  # an upsert does no harm twice
    onError: break
  # The rows are in the payload store by now, so parked ones can be resumed without the file.
  - id: archive
    nodeSlug: move-file
    config: {from: "${{ item.path }}", to: "${{ vars.server }}/done/", sftp: *login}
    repeatable: true

  # A file is at fault only if its data is. After an outage it stays where it is, for a resume.
  - id: bad-file
    nodeSlug: check
    config: {condition: "${{ error.kind == 'data' }}"}
  - {id: outage, nodeSlug: rollback}
  - id: shelve
    nodeSlug: move-file
    config: {from: "${{ item.path }}", to: "${{ vars.server }}/failed/", sftp: *login}
    repeatable: true
    onError: {directive: resume, output: null}
  - id: mail
    nodeSlug: send-email
    config:
      smtp: ${{ vars.smtp }}
      from: mulligan@shop.example
      to: purchasing@shop.example
      subject: The feed ${{ item.name }} was not loaded
      text: "${{ error.message }}\n\nRun ${{ run.id }}"
    onError: {directive: resume, output: null}
  - id: stop
    nodeSlug: stop-and-error
    config: {code: BAD_FEED, message: "${{ item.name }} cannot be loaded: ${{ error.message }}"}
edges:
  - {from: list, to: files}
  - {from: files, port: item, to: read}
  - {from: read, to: has-rows}
  - {from: has-rows, port: match, to: rows}
  - {from: has-rows, port: noMatch, to: empty}
  - {from: rows, port: item, to: load}
  - {from: rows, port: done, to: archive}
  - {from: read, port: error, to: bad-file}
  - {from: empty, port: error, to: bad-file}
  - {from: bad-file, port: noMatch, to: outage}
  - {from: bad-file, port: match, to: shelve}
  - {from: shelve, to: mail}
  - {from: mail, to: stop}
