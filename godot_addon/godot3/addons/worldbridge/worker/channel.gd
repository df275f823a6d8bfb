extends Reference
## Where a session's requests come from: the server's stream, or the client's local lane.

const _PortListener = preload("listener.gd")
const _Messages = preload("messages.gd")

const _LONGEST_SLEEP_MICROSECONDS = 20000

## Called while waiting, if set: its `while_waiting()` returns false to end the session.
var on_wait = null
## Whether to wait busily for the client, which only pays while there is a core to spare.
var spins := true

var _stream
var _lane = null
var _listener = null
var _secret := PoolByteArray()


func _init(stream) -> void:
	_stream = stream


## Starts listening for the client. Returns the LocalLane message, which is empty if it cannot.
func offer_lane() -> PoolByteArray:
	var listener = _PortListener.new()
	var port: int = listener.open(0)
	if port == 0:
		return PoolByteArray()
	var crypto := Crypto.new()
	listener.greeting = crypto.generate_random_bytes(32)
	_secret = crypto.generate_random_bytes(32)
	_listener = listener
	return _Messages.local_lane(port, listener.greeting, _secret)


## The next request, as Connection.receive gives it. Null when the session is over.
func receive():
	if (_listener != null or on_wait != null) and not _poll_until_ready():
		return null
	if _lane != null:
		if spins:
			_lane.spin()
		var request = _lane.receive()
		if request != null:
			return request
		_lane = null
		return receive()
	return _stream.receive()


func send(response: PoolByteArray) -> void:
	(_stream if _lane == null else _lane).send(response)


func is_abandoned() -> bool:
	return not _stream.is_open()


# GDScript cannot sleep on several sockets, so this polls them, with ever longer sleeps.
func _poll_until_ready() -> bool:
	var sleep := 20
	while _listener != null or on_wait != null:
		if on_wait != null and not on_wait.while_waiting():
			return false
		if _lane != null and (_lane.spin() or not _lane.is_open() or _lane.has_data()):
			return true
		if is_abandoned():
			return false
		if _lane == null and _stream.has_data():
			_listener = null
			return true
		if _listener != null:
			_admit(_listener.poll())
		OS.delay_usec(sleep)
		sleep = int(min(sleep + (sleep >> 2), _LONGEST_SLEEP_MICROSECONDS))
	return true


func _admit(caller: Array) -> void:
	if not caller.empty() and Crypto.new().constant_time_compare(_secret, caller[1]):
		_lane = caller[0]
		_lane.send(PoolByteArray())
		_listener = null
