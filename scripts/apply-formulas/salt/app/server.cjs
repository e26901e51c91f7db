const answer = [require('greeting'), process.env.SECRET, process.argv[2]].join('|')
// biome-ignore lint/style/useNodejsImportProtocol: Ubuntu 22.04's own Node.js does not know the prefix.
require('http')
  .createServer((_, response) => response.end(answer))
  .listen(process.env.PORT, process.env.HOST)
