# Values for the chart, to go beside the file that `serverless deploy` writes.
settings:
  allowedHosts: [https://app.infisical.com]
  grants:
    # Lets objects in "shop" log in as the function itself. Keep the cloud that it runs on.
    - from: [shop]
      identities: [aws, gcp, azure]
