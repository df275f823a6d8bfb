extends RefCounted
## The port on which a trainer can attach to a game that is playing, and the secret that it needs.

const _Compat = preload("../engine.gd")
const _PortListener = preload("listener.gd")
const _Messages = preload("messages.gd")
const _Wire = preload("wire.gd")

var _listener := _PortListener.new()
var _secret := PackedByteArray()
var _path := ""


## Listens, and writes the secret where only this user can read it. Returns a problem.
func open(wanted: int) -> String:
	var home := OS.get_environment("USERPROFILE" if OS.get_name() == "Windows" else "HOME")
	var folder := home + "/.worldbridge/attach"
	if home == "" or not _Compat.make_private_folder(folder):
		return "its secret cannot be kept in %s." % folder
	var port: int = _listener.open(wanted)
	if port == 0:
		return "port %d is taken. Change attach_port." % wanted
	var secret: String = Crypto.new().generate_random_bytes(32).hex_encode()
	_secret = secret.to_utf8_buffer()
	_path = "%s/%d" % [folder, port]
	if not _Compat.write_private_file(_path, secret):
		_listener.close()
		return "its secret cannot be written to %s." % _path
	print("worldbridge: listening on 127.0.0.1:%d" % port)
	return ""


func close() -> void:
	_listener.close()
	_Compat.remove_file(_path)


## The connection and the `open` request of a trainer that has the secret, or an empty Array.
func poll() -> Array:
	var caller: Array = _listener.poll()
	if caller.is_empty():
		return caller
	var calls: Variant = _Wire.read(caller[1])
	var fields: Variant = null if calls == null else _Wire.read(_Wire.get_bytes(calls, 3))
	if fields != null and Crypto.new().constant_time_compare(_secret, _Wire.get_bytes(fields, 8)):
		return caller
	refuse(caller[0], "attaching needs the game's secret. Train as the user who is playing it.")
	return []


static func refuse(connection: RefCounted, message: String) -> void:
	connection.send(_Messages.error(_Messages.Fault.REFUSED, message))
	connection.close()
