/* Walks over the elements of one XML part of a workbook. */
#pragma once

#include "data/sources/unzip.h"
#include "engine/base/reporter.h"

typedef struct {
    const char *name;        /* without its namespace's prefix */
    const char **attributes; /* where it starts: names and values in turn; NULL where it ends */
    const char *text;        /* where it ends: what stood in it after its last child */
} XmlElement;

/* Called at the start and at the end of each element. Returning false ends the walk, with the error if any.
 */
typedef bool XmlVisitor(void *context, const XmlElement *element, Error *error);

bool xml_walk(Unzip *unzip, const char *part, XmlVisitor *visit, void *context, Reporter *reporter,
              Error *error);

bool xml_starts(const XmlElement *element, const char *name);
bool xml_ends(const XmlElement *element, const char *name);

/* Of an element that starts; "" if it has none. */
const char *xml_attribute(const XmlElement *element, const char *name);
bool xml_flag(const XmlElement *element, const char *name);
int64_t xml_count(const char *text); /* -1 unless it is a whole number from 0 */
