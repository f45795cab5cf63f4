"""How bytes reach the bunker: the route, the HTTP session and the WebSocket."""
