extends RefCounted
## Listens on loopback, and hears each caller's first frame. A silent caller holds up nobody.

const _Compat = preload("../engine.gd")
const _Connection = preload("connection.gd")

const _MOST_WAITING = 32
const _LONGEST_FIRST_FRAME = 4096

var greeting := PackedByteArray()

var _server := TCPServer.new()
var _waiting := []


## Returns the port, or 0 if it is taken. Asked for 0, it takes a free one.
func open(port: int) -> int:
	if port == 0:
		return _Compat.listen_on_free_port(_server)
	return port if _server.listen(port, "127.0.0.1") == OK else 0


func close() -> void:
	_server.stop()
	_waiting.clear()


## A caller's connection and its first frame, or an empty Array.
func poll() -> Array:
	if _server.is_connection_available():
		_greet(_server.take_connection())
	for connection in _waiting.duplicate():
		if not connection.is_open():
			_waiting.erase(connection)
			continue
		var frame = connection.peek_first(_LONGEST_FIRST_FRAME)
		if frame != null:
			_waiting.erase(connection)
			return [connection, frame]
	return []


func _greet(peer: StreamPeerTCP) -> void:
	if peer == null:
		return
	if _waiting.size() == _MOST_WAITING:
		_waiting.pop_front()
	_waiting.append(_Connection.new(peer))
	if not greeting.is_empty():
		_waiting[-1].send(greeting)
