# The least that the chart needs.
image: {repository: registry.example.com/drawgate}
control: {url: "https://manage.example.com"}
gateways:
  - {environment: default, url: "https://api.example.com"}
