/* The stack machine of pickle protocol 0. */
#include "data/parse/pickle.h"

#include <utf8proc.h>

#include "data/parse/slice.h"
#include "engine/base/text.h"

typedef struct {
    Region *region;
    const char *at;
    LIST(Pickled *) stack, memo; /* NULL on the stack is a mark */
} Machine;

static char *take_line(Machine *machine)
{
    int length = (int)strcspn(machine->at, "\n");
    char *line = region_format(machine->region, "%.*s", length, machine->at);
    machine->at += length + (machine->at[length] != '\0');
    return line;
}

/* From Latin-1 with \uXXXX and \UXXXXXXXX for other characters, to UTF-8. */
static const char *decode_unicode(Region *region, const char *line)
{
    char *text = region_allocate(region, 2 * strlen(line) + 4), *out = text;
    while (*line) {
        size_t digits = line[0] != '\\' ? 0 : line[1] == 'u' ? 4 : line[1] == 'U' ? 8 : 0;
        uint32_t character = (uint8_t)*line++;
        if (digits && strspn(line + 1, "0123456789abcdef") >= digits) {
            char hex[9] = "";
            character = (uint32_t)min64(strtoll(memcpy(hex, line + 1, digits), NULL, 16), 0x110000);
            line += 1 + digits;
        }
        out += utf8proc_encode_char(character > 0x10ffff ? 0xfffd : (int32_t)character, (uint8_t *)out);
    }
    return text;
}

static Pickled *push(Machine *machine, PickledKind kind, const char *text)
{
    Pickled *value = region_copy(machine->region, &(Pickled){kind, text}, sizeof *value);
    APPEND(machine->region, machine->stack, value);
    return value;
}

static Pickled *peek(const Machine *machine, int64_t depth)
{
    return depth < machine->stack.count ? machine->stack.items[machine->stack.count - 1 - depth] : NULL;
}

/* Moves the top `count` values into the items of `container`. */
static bool collect(Machine *machine, int64_t count, Pickled *container)
{
    if (!container)
        return false;
    for (int64_t depth = count - 1; depth >= 0; depth--)
        APPEND(machine->region, container->items, peek(machine, depth));
    machine->stack.count -= count;
    return true;
}

static bool close_mark(Machine *machine)
{
    int64_t count = 0;
    while (peek(machine, count))
        count++;
    if (count == machine->stack.count)
        return false;
    Pickled *list = region_copy(machine->region, &(Pickled){PICKLED_LIST}, sizeof *list);
    collect(machine, count, list);
    machine->stack.items[machine->stack.count - 1] = list;
    return true;
}

static bool call(Machine *machine)
{
    const Pickled *arguments = peek(machine, 0), *function = peek(machine, 1);
    if (!arguments || !function)
        return false;
    machine->stack.count -= 2;
    Pickled *result = push(machine, PICKLED_CALL, function->text);
    result->items = arguments->items;
    result->items.capacity = result->items.count;
    return true;
}

/* Python 3 numbers the memo from 0, and Python 2 from 1. */
static bool use_memo(Machine *machine, bool stores)
{
    int64_t index = strtoll(take_line(machine), NULL, 10);
    if (stores && index == 1 && machine->memo.count == 0)
        APPEND(machine->region, machine->memo, NULL);
    if (stores ? index != machine->memo.count : index < 0 || index >= machine->memo.count)
        return false;
    if (stores)
        APPEND(machine->region, machine->memo, peek(machine, 0));
    else
        APPEND(machine->region, machine->stack, machine->memo.items[index]);
    return true;
}

static bool step(Machine *machine, char opcode)
{
    switch (opcode) {
    case '(':
        APPEND(machine->region, machine->stack, NULL);
        return true;
    case 'l':
    case 't':
    case 'd':
        return close_mark(machine);
    case 'a':
    case 'b': /* an object's state */
        return collect(machine, 1, peek(machine, 1));
    case 's':
        return collect(machine, 2, peek(machine, 2));
    case 'p':
    case 'g':
        return use_memo(machine, opcode == 'p');
    case 'N':
        return push(machine, PICKLED_NONE, NULL);
    case 'V':
        return push(machine, PICKLED_ATOM, decode_unicode(machine->region, take_line(machine)));
    case 'S':
    case 'I':
    case 'L':
    case 'F': {
        char *line = take_line(machine);
        line += opcode == 'S' && *line == '\'';
        line[strcspn(line, opcode == 'L' ? "L" : "'")] = '\0';
        return push(machine, PICKLED_ATOM, line);
    }
    case 'c':
        take_line(machine); /* the module */
        return push(machine, PICKLED_CALL, take_line(machine));
    case 'R':
        return call(machine);
    default:
        return false;
    }
}

const Pickled *pickle_parse(Region *region, const char *text)
{
    Machine machine = {region, text ? text : ""};
    while (*machine.at && !text_equal(machine.at, "."))
        if (!step(&machine, *machine.at++))
            return NULL;
    return *machine.at && machine.stack.count == 1 ? peek(&machine, 0) : NULL;
}

const Pickled *pickled_item(const Pickled *list, int64_t index)
{
    return list && index < list->items.count ? list->items.items[index] : NULL;
}

const Pickled *pickled_get(const Pickled *dictionary, const char *key)
{
    for (int64_t i = 0; pickled_item(dictionary, i); i += 2)
        if (text_equal(pickled_atom(pickled_item(dictionary, i)), key))
            return pickled_item(dictionary, i + 1);
    return NULL;
}

const char *pickled_atom(const Pickled *value)
{
    return value && value->kind == PICKLED_ATOM ? value->text : NULL;
}
