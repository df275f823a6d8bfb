extends RefCounted
## A TCP connection that carries frames: a little-endian uint32 length, then that many bytes.

const _Compat = preload("../engine.gd")

const MAX_REQUEST_BYTES = 16 * 1024 * 1024

const _SPIN_MICROSECONDS = 500
const _LONGEST_BACKOFF = 1023

var peer: StreamPeerTCP

var _frame := StreamPeerBuffer.new()
var _first_size := -1
var _backoff := 0
var _sleeps_left := 0


func _init(connected: StreamPeerTCP) -> void:
	peer = connected
	peer.set_no_delay(true)


func is_open() -> bool:
	return _Compat.status(peer) == StreamPeerTCP.STATUS_CONNECTED


func has_data() -> bool:
	return peer.get_available_bytes() > 0


func close() -> void:
	peer.disconnect_from_host()


func send(body: PackedByteArray) -> void:
	_frame.clear()
	_frame.put_u32(body.size())
	_frame.put_data(body)
	peer.put_data(_frame.data_array)


## Waits for a frame. Gives its bytes, or its size if that is past the limit, or null at the end.
func receive():
	var head := peer.get_data(4)
	if head[0] != OK:
		return null
	var bytes: PackedByteArray = head[1]
	var size := bytes[0] | bytes[1] << 8 | bytes[2] << 16 | bytes[3] << 24
	if size > MAX_REQUEST_BYTES:
		return size if _discard(size) else null
	if size == 0:
		return PackedByteArray()
	var body := peer.get_data(size)
	return body[1] if body[0] == OK else null


## A stranger's first frame once all of it is here, else null. It never waits.
func peek_first(limit: int):
	if _first_size < 0 and peer.get_available_bytes() >= 4:
		_first_size = peer.get_u32()
		if _first_size == 0 or _first_size > limit:
			close()
			return null
	if _first_size > 0 and peer.get_available_bytes() >= _first_size:
		return peer.get_data(_first_size)[1]
	return null


## Waits busily for a moment: waking a sleeping process takes longer than a small step.
func spin() -> bool:
	if _sleeps_left > 0:
		_sleeps_left -= 1
		return false
	var due := Time.get_ticks_usec() + _SPIN_MICROSECONDS
	while peer.get_available_bytes() == 0:
		if Time.get_ticks_usec() > due:
			# A miss means a slow trainer or a busy machine, where spinning starves the trainer.
			_backoff = mini(2 * _backoff + 1, _LONGEST_BACKOFF)
			_sleeps_left = _backoff
			return false
	_backoff >>= 1
	return true


func _discard(size: int) -> bool:
	while size > 0:
		var count: int = mini(size, 1 << 20)
		if peer.get_data(count)[0] != OK:
			return false
		size -= count
	return true
