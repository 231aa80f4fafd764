#include "heap/page_image.h"

/* The bytes of each are aligned as a page's are. */
static size_t image_size(size_t size)
{
    return roundup(sizeof(struct page) + size, sizeof(struct page));
}

struct page *page_make(struct page_maker maker, enum page_kind kind, size_t size)
{
    if (!maker.images)
        return page_create(maker.owner.heap, maker.owner.id, kind, size);
    struct page *image = (void *)buffer_extend(maker.images, image_size(size));
    *image = (struct page){.size = (uint32_t)size, .kind = (uint8_t)kind};
    return image;
}

const struct page *page_image_next(const struct buffer *images, size_t *offset)
{
    if (*offset == images->size)
        return NULL;
    const struct page *image = (const void *)(images->data + *offset);
    *offset += image_size(image->size);
    return image;
}

struct page *page_from_image(struct page_owner owner, const struct page *image)
{
    struct page *page = page_create(owner.heap, owner.id, image->kind, image->size);
    memcpy(page->bytes, image->bytes, image->size);
    return page;
}
