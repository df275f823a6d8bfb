extends Reference
## The parts of an error message that give the way out.


## A launch setting, as the command or program that launched the game spells it.
static func setting(name: String, value) -> String:
	var prefix := OS.get_environment("WORLDBRIDGE_SETTING_PREFIX")
	if prefix != "":
		return "%s%s=%s" % [prefix, name, str(value).to_lower() if value is bool else value]
	return "%s=%s" % [name, str(value).capitalize() if value is bool else '"%s"' % value]


## The sentence that follows an unknown name.
static func suggest(name: String, choices) -> String:
	var listed := PoolStringArray()
	var nearest := ""
	var best := 0.5
	for choice in choices:
		listed.append("'%s'" % choice)
		var similarity := name.to_lower().similarity(str(choice).to_lower())
		if similarity > best:
			best = similarity
			nearest = str(choice)
	if nearest != "":
		return "Did you mean '%s'?" % nearest
	return "Choose from %s." % ", ".join(listed) if listed.size() else "There are none to choose from."
